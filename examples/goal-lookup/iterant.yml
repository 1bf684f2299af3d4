name: lookup
agent_type: iterative
dir: .
checks:
  - sh check.sh
protect:
  - offices.txt
  - phones.txt
