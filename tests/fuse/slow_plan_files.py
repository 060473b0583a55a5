"""A fusion's plan with random damage is refused or read, and never crashes or changes the application's results."""

import copy
import json
import os
import random

from applying import BuiltProgramTest
from support import main
from test_built_programs import SOLVER

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
VALUES = (None, True, -1, 0, 1, 2, 255, 256, 2**31, 2**63 - 1, 0.5, "", "table", "spare", "../x", "0x", [], [0], {})


def places(node):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key
        yield from places(node[key])


def damaged(plan, rng):
    plan = copy.deepcopy(plan)
    for _ in range(rng.randint(1, 3)):
        holder, key = rng.choice([place for place in places(plan) if place[1] != "digest"])
        change = rng.randrange(4)
        if change == 0:
            del holder[key]
        elif change == 1 and isinstance(holder, list):
            holder.extend([copy.deepcopy(holder[key])] * rng.choice([1, 300]))
        else:
            holder[key] = copy.deepcopy(rng.choice(VALUES))
    return plan


class PlanFiles(BuiltProgramTest):
    def test_random_damage(self):
        self.build(SOLVER, "-DFACTOR=1")
        self.fuse()
        path = self.folder / "the plan/plan.json"
        whole = json.loads(path.read_text())
        unsealed = {key: value for key, value in whole.items() if key != "digest"}

        rng = random.Random(1)
        read_count = 0
        for _ in range(ROUNDS):
            plan = damaged(whole, rng)
            path.write_text(json.dumps(plan))
            self.lathe("apply", "the plan", "--", "true", code=0 if json.dumps(plan) == json.dumps(whole) else 2)

            # Without its digest, only the reader's own checks stand between the file and the lists that it indexes.
            text = json.dumps(damaged(unsealed, rng))
            path.write_text(text[: rng.randrange(len(text))] if rng.random() < 0.1 else text)
            done = self.lathe("apply", "the plan", "--", "true", code=None)
            self.assertIn(done.returncode, (0, 2), text)
            read_count += done.returncode == 0
        self.assertGreater(read_count, 0)


if __name__ == "__main__":
    main()
