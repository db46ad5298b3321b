//! Studies: crossing axes, running their points, and finding the winners.
