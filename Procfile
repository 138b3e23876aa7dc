web: pipeline-worker web --host 0.0.0.0
worker: pipeline-worker worker
