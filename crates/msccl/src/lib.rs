//! Schedules to and from MSCCL XML.
