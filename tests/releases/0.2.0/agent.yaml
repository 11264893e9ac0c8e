soul: {name: Ada, purpose: You help the customers of a bank.}
costs: {wrong: 100, handoff: 50}
hold_after_handoff: true
knowledge: [help.md]
goals:
  - name: lost_card
    examples: [I lost my card, my card was stolen, I can't find my card]
    answer: Freeze the card in the app.
  - name: card_arrival
    examples: [my card has not arrived, when will my new card come]
    answer: Cards arrive within five working days.
  - name: refund
    examples: [I want a refund, give me my money back]
    tool: pay
  - name: close_account
    examples: [close my account, I want to shut my account for good]
    tool: close
    confirm: true
plugins:
  next_task:
    library: tasks.csv
  monitor:
    baseline_rows: 40
    hypotheses:
      - {name: blocked, expects: {flow: low, pressure: high}, action: flush}
    actions:
      - {name: flush, cost: 1, text: Flush the filter}
