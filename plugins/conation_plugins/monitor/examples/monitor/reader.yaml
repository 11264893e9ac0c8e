# Each claim is a stream. `gap` is how far a result lies from the claim, in their joint standard errors.
plugins:
  monitor:
    hypotheses:
      - {name: accurate, prior: 10, expects: {gap: {mean: 0, sd: 1}}}
      - {name: overstated, action: revise_down, expects: {gap: {mean: -4, sd: 2}}}
      - {name: understated, action: revise_up, expects: {gap: {mean: 4, sd: 2}}}
    actions:
      - {name: wait, text: The claim stands}
      - {name: replicate, cost: 1.5, reveals: 0.9, text: Repeat the experiment, costs: {accurate: 0, overstated: 0, understated: 0, unexplained: 0}}
      - {name: revise_down, text: Lower the claim}
      - {name: revise_up, text: Raise the claim}
