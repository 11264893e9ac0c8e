# The regimes are an illustration, not a model of any economy.
plugins:
  monitor:
    smoothing: 0.01   # regimes last years, not millions of quarters
    hypotheses:
      - {name: stable, prior: 5, action: hold, expects: {inflation: {mean: 2.5, sd: 1.5}, unemployment: {mean: 5.3, sd: 1}}}
      - {name: overheating, action: raise, expects: {inflation: {mean: 6.5, sd: 2}, unemployment: {mean: 4.7, sd: 1}}}
      - {name: stagflation, action: raise, expects: {inflation: {mean: 10, sd: 3}, unemployment: {mean: 7, sd: 1.2}}}
      - {name: slump, action: cut, expects: {inflation: {mean: 2.5, sd: 2}, unemployment: {mean: 8.3, sd: 1.3}}}
    actions:
      - {name: hold, text: Hold the rate}
      - {name: raise, cost: 1, costs: {slump: 20}, text: Raise the rate by 50 basis points, parameters: {basis_points: 50}}
      - {name: cut, cost: 1, costs: {overheating: 20, stagflation: 20}, text: Cut the rate by 50 basis points, parameters: {basis_points: -50}}
