"""The product on the ordinary cores and the sum, through `lathe cc`."""

from support import ROOT, LatheTest, main


class OpenClTest(LatheTest):
    def test_portable(self):
        self.lathe("cc", ROOT / "tests/hopper/portable.cu", "-o", "portable")
        self.assertIn("0 failures", self.run_program(self.folder / "portable").stdout)


if __name__ == "__main__":
    main()
