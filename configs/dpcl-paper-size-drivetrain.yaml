# DP-CL as printed beside our default, on the simulated drivetrain. Needs a GPU with 20 GB.
scenarios: drivetrain
learners: [DPCL.paper, DPCL]
