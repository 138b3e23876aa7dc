# On an issue:  @pipeline-worker run small-fix
name: Small fix
description: Fixes what an issue describes, puts it through the review loop, and opens a draft.

steps:
  - id: fix
    name: Fix the reported problem
    prompt: |
      Fix the problem that this issue reports, and add a test that shows it.
      {{ subject.title }}
      {{ subject.description }}
  - id: review
    include: review-loop
  - id: open
    uses: open-change
    with: {draft: true}
    next: {nothing: done, withheld: failed}
