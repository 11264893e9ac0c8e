// What can have happened in a conversation, in words.

export const MARKS = {
  negative_feedback: "negative feedback",
  handoff: "any hand-off",
  handoff_out_of_scope: "hand-off: out of scope",
  handoff_person: "hand-off: asked for a person",
  handoff_failing: "hand-off: not helping",
  handoff_forbidden: "hand-off: forbidden",
  handoff_emergency: "hand-off: emergency",
  handoff_transferred: "hand-off: by the model or host",
  deferred: "left to the model",
  many_questions: "many questions",
  repeated: "user repeated",
  answer_refused: "answer refused",
  low_confidence: "low confidence",
  plugin_failed: "plugin failed",
};

export const STILL_INDEXING = "Some decisions are still being indexed, so this is not complete yet.";
