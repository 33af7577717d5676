{
  "datasets": {
    "synthetic": "data"
  },
  "labeled": [
    "50%"
  ],
  "settings": {
    "arch_options": {
      "backbone": "mobilenetv3_small_050",
      "width": 8
    },
    "pretrained": false,
    "batch_size": 2,
    "crop": 64,
    "steps": 6,
    "save_every": 3,
    "device": "cpu",
    "learning_rate": 0.01
  },
  "rows": {
    "labels": {
      "method": "supervised"
    }
  }
}