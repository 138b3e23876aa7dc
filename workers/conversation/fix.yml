# Does what review comments ask, in one commit, and answers each of them.
name: fix
report: reply
superseded: restart
steps:
  - {id: collect, uses: collect-threads, next: {nothing: done}}
  - {id: agent, uses: address-threads, max_visits: 2, next: {unchanged: answer}}
  - {id: verify, uses: checks, next: {unavailable: guard, failed: failed}}
  - {id: guard, uses: guard, next: {returned: agent}}
  - {id: push, uses: push, next: {withheld: failed, nothing: answer}}
  - {id: answer, uses: answer-threads, superseded: ignore}
