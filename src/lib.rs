//! A simulator of collective communication.
