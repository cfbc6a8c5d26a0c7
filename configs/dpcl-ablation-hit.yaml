# The DP-CL paper's three ablations (its section 4.5), on the HIT bearings.
scenarios: hit
learners:
  DPCL:
  uniform replay: {use: DPCL, replay: uniform}
  no distillation: {use: DPCL, distillation: false}
  first step only: {use: DPCL, two_step: false}
