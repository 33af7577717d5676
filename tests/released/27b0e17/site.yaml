format_version: 1
cameras:
  gate:
    thermal: gate.mp4
    every: 0.5
    frozen_after: 0
    check_obscured: false
    regions: gate.geojson
    alerts:
      - {region: door, above: 1000, for: 10}
webhook: http://127.0.0.1:60569/hook
history: {seconds_days: 36500, minutes_days: 36500, hours_days: 36500}
