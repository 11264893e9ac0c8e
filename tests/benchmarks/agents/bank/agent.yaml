# A retail bank's agent, as a team writes it on its first day. Model-written.
soul:
  name: Penny
  purpose: Help customers of a retail bank with their accounts, cards and payments.
knowledge: [help]
goals:
  - name: check_balance
    title: check your balance
    tool: get_balance
    examples: [what is my balance, how much money do I have, show my available funds]
  - name: make_transfer
    title: send money
    tool: make_transfer
    stakes: 3
    examples: [I want to make a transfer, send money to someone, move money between my accounts, pay a friend]
  - name: lost_card
    title: block a lost or stolen card
    tool: block_card
    stakes: 3
    examples: [I lost my card, my card was stolen, block my card, freeze my card]
  - name: card_delivery
    title: track a new card
    tool: track_card
    examples: [my new card has not arrived, when will my card come, track my card]
  - name: card_declined
    title: find out why a card was declined
    tool: get_declines
    examples: [my card was declined, card payment did not go through, why was my payment refused]
  - name: dispute_charge
    title: dispute a charge
    tool: open_dispute
    examples: [I don't recognise a transaction, I was charged twice, dispute a payment, there is fraud on my account]
  - name: pin_reminder
    title: see your PIN
    answer: Open the app, tap Cards and choose View PIN.
    examples: [I forgot my PIN, what is my PIN, PIN reminder]
  - name: login_help
    title: get into online banking
    answer: Choose "Forgotten details" on the sign-in screen, and we will text you a code.
    examples: [I can't log in, reset my password, locked out of online banking, the app won't let me in]
  - name: get_statement
    title: get a statement
    tool: send_statement
    examples: [I need a bank statement, download my statements, send me a statement]
  - name: change_address
    title: change your address
    tool: update_address
    examples: [change my address, I have moved house, update my home address]
  - name: cancel_direct_debit
    title: cancel a direct debit
    tool: cancel_direct_debit
    stakes: 3
    examples: [cancel a direct debit, stop a recurring payment, remove a standing order]
  - name: overdraft
    title: arrange or change an overdraft
    tool: request_overdraft
    examples: [I need an overdraft, increase my overdraft, change my overdraft limit]
  - name: apply_loan
    title: apply for a loan
    tool: quote_loan
    examples: [apply for a loan, I want to borrow money, get a personal loan quote]
  - name: open_savings
    title: open a savings account
    tool: open_savings
    examples: [open a savings account, I want to start saving, set up a new saver]
  - name: close_account
    title: close your account
    tool: close_account
    stakes: 3
    examples: [close my account, I want to leave the bank, shut down my current account]
