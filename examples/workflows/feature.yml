# In your own folder:  pipeline-worker workflow run -f feature.yml --variable feature="a --dry-run flag"
name: Build a feature
description: Plans a feature, asks you, builds it until the tests pass, and has it reviewed.

variables:
  feature: # no default, so each run must give it
  readme: {path: README.md}

steps:
  - id: plan
    access: read
    prompt: |
      Plan this feature in at most ten lines: {{ feature }}
      {{ readme }} describes the project.

  - id: agree
    name: The plan
    uses: gate
    on_failure: plan # with your reason as its notes

  - id: build
    prompt: |
      Carry out this plan, with tests:
      {{ steps.plan.output }}
    continuation: {pattern: MORE TO DO, action: retry, carry_notes: true}

  - id: test
    uses: checks # the project's own tests and linters
    next: {unavailable: review}
    on_failure: build

  - id: review
    access: read
    prompt: Review the uncommitted work on "{{ feature }}". Name only what must change.
    termination: {success_pattern: APPROVED}
    continuation: {pattern: NEEDS REVISION, action: route, target: build, carry_notes: true}
