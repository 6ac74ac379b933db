mod cases;
mod hunts;
mod proofs;
mod verdicts;
