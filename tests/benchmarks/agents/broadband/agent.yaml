# A broadband provider's agent, as a team writes it on its first day. Model-written.
soul:
  name: Flick
  purpose: Help customers of a home broadband provider with their connection, package and bills.
knowledge: [help]
goals:
  - name: no_connection
    title: fix a connection that is down
    tool: run_line_test
    examples: [my internet is down, no connection, broadband is not working, the router has a red light]
  - name: slow_speed
    title: fix slow broadband
    tool: run_speed_test
    examples: [my internet is slow, videos keep buffering, I am not getting the speed I pay for]
  - name: wifi_password
    title: find or change the wifi password
    answer: The password is on the label under the hub. To change it, open My Hub in the app.
    examples: [what is my wifi password, change the wifi password, where is the network key]
  - name: book_engineer
    title: book or move an engineer's visit
    tool: book_engineer
    examples: [book an engineer, I need a technician to visit, change my engineer appointment]
  - name: explain_bill
    title: understand your bill
    tool: get_bill
    examples: [why is my bill higher, explain my bill, what is this charge, show my latest bill]
  - name: pay_bill
    title: pay your bill
    tool: take_payment
    examples: [pay my bill, make a payment, clear my balance]
  - name: payment_details
    title: change how or when you pay
    tool: update_payment
    examples: [update my direct debit, change my payment date, use a different bank account]
  - name: upgrade_package
    title: upgrade your package
    tool: upgrade_package
    examples: [upgrade my broadband, I want a faster package, can I get full fibre]
  - name: move_home
    title: move your broadband to a new home
    tool: move_service
    examples: [I am moving house, transfer my broadband to a new address, home move]
  - name: cancel_service
    title: cancel your broadband
    tool: cancel_service
    stakes: 3
    examples: [cancel my broadband, I want to leave, end my contract, I am switching provider]
  - name: contract_end
    title: check when your contract ends
    tool: get_contract
    examples: [when does my contract end, am I still in contract, how long is left on my deal]
  - name: track_order
    title: track an order
    tool: track_order
    examples: [where is my router, track my order, when does my broadband go live]
  - name: return_equipment
    title: return equipment
    answer: Pack the hub and its cables, and take them to a post office with the prepaid label from the app.
    examples: [return my router, send back the equipment, I need a returns label]
  - name: account_login
    title: sign in to your account
    answer: Choose "Forgotten password" on the sign-in page, and we will email you a link.
    examples: [I can't sign in to my account, forgot my account password, my online account is locked]
  - name: parental_controls
    title: set up parental controls
    answer: In the app, open My Hub and then Family, where you can block sites and set bedtimes.
    examples: [set up parental controls, block adult websites, limit my children's internet time]
