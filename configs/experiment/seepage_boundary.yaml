# @package _global_
# From pressure sensors in the interior to the pressure on the boundary. The medium is unknown too.
defaults:
  - override /data: seepage
  - override /task: sensors

task: {region: [[0.1, 0.9], [0.1, 0.9]], faces: [0, 1], share: [0.02, 0.25]}
