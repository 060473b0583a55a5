# Each group becomes one kernel. You may move kernels, and their parts such as walls.2, between groups, in any order;
# set rows (points for each thread: 1, 2, 4 or 8) and tiles, or leave both out. Unlisted kernels stay as they are.
# Each of a loop's passes is a kernel too; the program times them, a tuned one first.
lathe: 1
source_hash: e9064b58d5ee5eb9cc15159ae99fb327
regions:
- region: 1
  groups:
  - kernels: [drift, drift_2]
    rows: 4
    tiles: false
    projected_us: 59
  passes:
  - steps: 5
    warps: 1
    blocks: 16
    columns: 4
    rows: 1
    edge_columns: 1
    edge_rows: 1
    tuned: true
  - steps: 2
    warps: 1
    blocks: 16
    columns: 2
    rows: 1
    edge_columns: 1
    edge_rows: 1
