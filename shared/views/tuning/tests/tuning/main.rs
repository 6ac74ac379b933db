mod cases;
mod proofs;
mod verdicts;
