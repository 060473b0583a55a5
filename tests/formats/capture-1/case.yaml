lathe: 1
source: kernel.ptx
kernel: follow
block: [32]
grid: [1]
let:
  weight: bytes:00000040
  visits: bytes:00000000
  memory2: file:81960e9202cc37c5ce26213dd1a030e8.zst
  memory3: file:aa3147a4c11e4280614fb528a314a3c7.zst
  memory5: file:f1c1fc72aa8347dff14c5dee77c08e40.zst
args:
  0: bytes:00440401802600000046040180260000
  1: file:c61cab64648353fd8d7c6dcb0e4a4e79.zst
parameters:
  memory2:
    address: 0x268001044400
  memory3:
    address: 0x268001044600
  1:
    address: 0x268001043100
  memory5:
    address: 0x268001044200
expect:
  visits: bytes:20000000
  memory2: file:81960e9202cc37c5ce26213dd1a030e8.zst
  memory3: file:aa3147a4c11e4280614fb528a314a3c7.zst
  1: file:aeac88cd1c3c00c908dd83c2bde1334d.zst
  memory5: file:f1c1fc72aa8347dff14c5dee77c08e40.zst
capture:
  application: application
  symbol: _Z6follow4NodePf
  launch: 1
  device: pthread-haswell-AMD EPYC
  checksums:
    kernel.ptx: 2da77d62e0e83098f27e6c84303e2b82
