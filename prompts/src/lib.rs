//! Facts to prompt, and answer to candidate.
