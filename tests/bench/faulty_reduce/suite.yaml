lathe: 1
dimensions: [n]
sizes: [3e6]
case:
  source: faulty.cu
  block: 1
  grid: 1
  let: {x: "normal<f32>:n", sum: "out<f32>:1", exact: 0}
  checker: {source: "../../../suites/reduce/check.cu:check", memory: device}
data:
  - name: normal
  - {name: integers, let: {x: "integers<f32>:n:-3:4:2", exact: 1}}
kernels:
  - {name: sound, args: {dropped: 0}}
  - {name: drops_one, args: {dropped: 1}}
  - {name: drops_half, args: {dropped: n/2}}
