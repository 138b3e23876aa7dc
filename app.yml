# The GitHub App's manifest: the least that the bot needs. GitHub never reads this file by itself;
# docs/forges.md says how to register the App, and gives the reason for each line.
name: pipeline-worker
description: Fixes red CI, reviews pull requests and acts on comments.
url: https://bot.example.com
hook_attributes:
  url: https://bot.example.com/webhooks/github
public: false

# `workflows` is left out on purpose: without it, GitHub itself refuses a push that changes CI.
default_permissions:
  actions: write
  checks: read
  contents: write
  issues: write
  metadata: read
  pull_requests: write
  statuses: read

default_events:
  - check_run
  - issue_comment
  - issues
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - push
  - status
  - workflow_run
