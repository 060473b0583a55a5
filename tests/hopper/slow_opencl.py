"""Every tile shape of the product on the ordinary cores, and the example, through `lathe cc`."""

from support import ROOT, LatheTest, main


class OpenClTest(LatheTest):
    def test_every_shape(self):
        self.lathe("cc", ROOT / "tests/hopper/portable.cu", "-o", "portable")
        self.assertIn("0 failures", self.run_program(self.folder / "portable", "--every-shape").stdout)

    def test_example(self):
        self.lathe("cc", ROOT / "examples/hopper/multiply.cu", "-o", "multiply")
        self.assertIn("the mean entry is 80, from the ordinary cores", self.run_program(self.folder / "multiply").stdout)


if __name__ == "__main__":
    main()
