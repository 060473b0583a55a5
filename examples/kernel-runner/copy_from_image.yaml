lathe: 1
key: bundled_with_runner/copy_from_image
description: Copies a 2-D image of bytes out, column by column.
source: {cuda: copy_from_image.cu, opencl: copy_from_image.cl}
kernel: copyFromImage
let: {width: source.width, height: source.height}
parameters:
  source: {role: in, aliases: [image, src], type: u8, channels: 1}
  destination: {role: out, aliases: [output, out, dest]}
