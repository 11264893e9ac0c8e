plugins:
  monitor:
    baseline_rows: 300
    may_drift: [temperature]
    limits: {temperature: {max: 90, action: slow_down}}
    hypotheses:
      - {name: healthy, prior: 100}
      - {name: blocked_inlet, expects: {flow: low, pressure: low}, action: clear_inlet}
      - {name: closed_outlet, expects: {flow: low, pressure: high}, action: open_outlet}
      - {name: worn_bearing, expects: {vibration: high}, action: slow_down}
    actions:
      - {name: wait, costs: {blocked_inlet: 4, closed_outlet: 4}}   # less harm than the wrong remedy
      - {name: clear_inlet, cost: 1, text: Clear the inlet strainer}
      - {name: open_outlet, cost: 1, text: Open the outlet valve}
      - {name: slow_down, cost: 2, text: Slow the motor and book a service, parameters: {speed: 0.7}}
