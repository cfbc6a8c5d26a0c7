# The time-frequency network at its paper's size beside our default, on the simulated plant.
scenarios: {plant: {shots: 5}}
learners: [TimeFrequencySCLIFD.paper, TimeFrequencySCLIFD]
settings: {memory_size: 40}
