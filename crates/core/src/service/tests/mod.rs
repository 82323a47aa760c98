mod admission;
mod edits;
mod incremental;
mod lifecycle;
mod proxies;
mod rig;
mod tools;
mod upgrade;
