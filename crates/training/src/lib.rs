//! A training step as lanes, and its memory.
