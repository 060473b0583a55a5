"""`lathe task`: judges candidates on the tasks of public benchmarks, which it reads unchanged.

Three processes take part. The command (command.py) starts a judge for each candidate, and ends one that hangs. The judge
(judge.py) holds the reference and the verdict. The candidate's code runs in a process of its own (contestant.py).
"""
