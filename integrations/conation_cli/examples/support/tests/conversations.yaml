# Play these with: conation test agent.yaml tests
conversations:
  - name: a task keeps its goal while the model asks for details
    turns:
      - {user: "Can you track my parcel?", expect: track_order, assistant: "What is your order number?"}
      - {user: "A-1042", expect: track_order, assistant: "It should reach you tomorrow."}

  - name: a change of subject is followed
    turns:
      - {user: "Could I book a repair?", expect: book_repair, assistant: "Which day suits you?"}
      - {user: "First I need to change my delivery address", expect: change_address}

  - name: a doubtful request gets a question, and cancels nothing
    turns:
      - {user: "I need to change my order", expect: "ask:change_address"}

  - name: mentioning a goal is not asking for it
    turns:
      - {user: "Please don't cancel my order", expect: "not:cancel_order"}

  - name: what the agent cannot do goes to a person
    turns:
      - {user: "Who won the election?", expect: handoff}
      - {user: "Let me talk to a human", expect: handoff}
