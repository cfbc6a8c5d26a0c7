# Tennessee Eastman from single rows: the protocol of SCLIFD's authors.
scenarios: tep-rows
learners:
  SCLIFD:
  SCLIFD with herding: {use: SCLIFD, exemplars: herding}
settings: {memory_size: 100}
