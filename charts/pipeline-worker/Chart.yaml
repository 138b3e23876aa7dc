apiVersion: v2
name: pipeline-worker
description: A self-hosted bot that fixes red CI and reviews changes on GitHub and GitLab
type: application
version: 0.1.0
appVersion: "0.1.0"
annotations:
  licenses: MIT
