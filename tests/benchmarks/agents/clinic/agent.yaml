# A family clinic's agent, as a team writes it on its first day. Model-written.
soul:
  name: Robin
  purpose: Help patients of a family clinic with appointments, prescriptions and paperwork.
knowledge: [help]
goals:
  - name: book_appointment
    title: book an appointment
    tool: book_appointment
    examples: [book an appointment, I need to see a doctor, do you have any openings, schedule a visit]
  - name: reschedule_appointment
    title: move an appointment
    tool: move_appointment
    examples: [reschedule my appointment, move my visit to another day, change my appointment time]
  - name: cancel_appointment
    title: cancel an appointment
    tool: cancel_appointment
    stakes: 3
    examples: [cancel my appointment, I won't be coming to my visit, call off my booking]
  - name: check_appointment
    title: check when your appointment is
    tool: list_appointments
    examples: [when is my appointment, do I have anything booked, confirm my appointment time]
  - name: refill_prescription
    title: refill a prescription
    tool: request_refill
    examples: [refill my prescription, I am running out of my medication, renew my meds]
  - name: change_pharmacy
    title: change your pharmacy
    tool: set_pharmacy
    examples: [change my pharmacy, send my prescriptions somewhere else, use a different drugstore]
  - name: test_results
    title: get test results
    tool: get_results
    examples: [are my results back, get my lab results, what did my blood test show]
  - name: book_vaccine
    title: book a vaccination
    tool: book_vaccine
    examples: [I need a flu shot, book a vaccination, get travel vaccines]
  - name: referral
    title: get a referral
    tool: request_referral
    examples: [I need a referral, refer me to a specialist, status of my referral]
  - name: sick_note
    title: get a doctor's note
    tool: request_note
    examples: [I need a sick note, doctor's note for work, excuse letter for school]
  - name: medical_records
    title: get your medical records
    answer: In the portal, open Records and choose Request a copy. It takes up to five days.
    examples: [get a copy of my medical records, send my chart to another doctor, download my health history]
  - name: pay_bill
    title: pay a bill
    tool: take_payment
    examples: [pay my bill, how much do I owe, make a payment]
  - name: update_insurance
    title: update your insurance
    tool: update_insurance
    examples: [update my insurance, I have a new insurance card, my health plan changed]
  - name: portal_help
    title: get into the patient portal
    answer: Choose "Forgot password" on the portal's sign-in page, and we will email you a link.
    examples: [I can't log in to the portal, reset my portal password, patient portal is locked]
  - name: register_patient
    title: register as a new patient
    tool: register_patient
    examples: [I want to become a patient, register with the clinic, are you accepting new patients]
  - name: leave_practice
    title: leave the practice
    tool: deregister_patient
    stakes: 3
    examples: [remove me from your patient list, I am leaving the practice, deregister me]
