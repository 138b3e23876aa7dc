# On a change:  @pipeline-worker run audit focus="the new endpoints"
name: Audit
description: Three read-only readings of a change side by side, and one comment.
on: {labels: [pipeline-worker:audit]}

variables:
  focus: the whole change

steps:
  - id: security
    access: read
    allow_parallel: true
    prompt: |
      Look for security problems in {{ focus }}. Cite files and lines.
      {{ subject.diff }}
  - id: speed
    access: read
    allow_parallel: true
    prompt: |
      Look for work that grows faster than its input in {{ focus }}. Cite files and lines.
      {{ subject.diff }}
  - id: tests
    access: read
    allow_parallel: true
    prompt: |
      Say which behaviour in {{ focus }} no test covers.
      {{ subject.diff }}

  - id: summary
    depends_on: [security, speed, tests]
    uses: agent # with no marker to print, so none ends up in the comment
    with:
      access: read
      prompt: |
        Merge these into one short list, gravest first.
        {{ steps.security.output }}
        {{ steps.speed.output }}
        {{ steps.tests.output }}
  - id: say
    uses: comment
