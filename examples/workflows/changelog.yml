# Label a change `needs-changelog`. The entry is pushed once a maintainer approves it.
name: Changelog entry
description: Writes a changelog entry for a change, and pushes it on your word.
on: {labels: [needs-changelog]}

variables:
  changelog: {path: CHANGELOG.md, validate_exists: true}

steps:
  - id: write
    name: Add a changelog entry
    access: edit
    prompt: |
      Add one entry for this change to {{ changelog }}, in the style of the others.
      Title: {{ subject.title }}
      {{ subject.diff }}
  - id: agree
    name: The entry
    uses: gate
    on_failure: write
  - id: push
    uses: push
    next: {nothing: done, withheld: failed}
