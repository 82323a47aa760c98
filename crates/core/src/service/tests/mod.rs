mod admission;
mod edits;
mod incremental;
mod lifecycle;
mod rig;
mod upgrade;
