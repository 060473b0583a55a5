# Each group becomes one kernel. You may move kernels, and their parts such as walls.2, between groups, in any order;
# set rows (points for each thread: 1, 2, 4 or 8) and tiles, or leave both out. Unlisted kernels stay as they are.
lathe: 1
source_hash: 39e0a9620134aa0a097712ba6289293d
regions:
- region: 1
  groups:
  - kernels: [first, second, third]
    rows: 4
    tiles: false
    projected_us: 41
