extends: benchmark
arch: p3net
arch_options: {shared_encoder: true}
method: p3net
method_options: {schedule: released, labeled_epochs: 10}
loss: p3net
