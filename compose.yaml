# docker compose up cpu, or docker compose up gpu
x-server: &server
  ports:
    - 127.0.0.1:8000:8000
  environment:
    - HEATCOUNT_API_KEY
  volumes:
    - evaluations:/var/lib/heatcount
  restart: unless-stopped
  # Longer than the server's --drain-seconds.
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  cpu:
    <<: *server
    build: { context: ., target: cpu }
  gpu:
    <<: *server
    build: { context: ., target: gpu }
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

volumes:
  evaluations:
