//! PyTorch's profiles (Kineto): a JSON object for each rank, of what the host and the GPU did and when.

mod activity;
mod calls;
mod connect;
mod events;
mod join;
mod nodes;
mod waits;
mod window;

use activity::{Around, DeviceOp, Effect, HostCall, RankActivity, Sync, TimeSpan};
use calls::ProfiledCall;
use collsim_base::{Error, Result};
use events::{Args, ProfileEvent, WholeNumber};
pub(crate) use join::join;

use crate::trace::coverage::{is_of_library, names_collective};
use crate::trace::{Proceed, Recording, TraceInput};

pub(crate) fn read(input: TraceInput, recording: &mut Recording, proceed: Proceed) -> Result<()> {
    let (file, mut profile, mut count) = (input.name.clone(), RankActivity::default(), 0u64);
    let header = events::read(input, &mut |event| {
        count += 1;
        if count % 4096 == 0 {
            proceed()?;
            let RankActivity { host, device, descriptions, annotations, .. } = &profile;
            recording.admit(host.len() + device.len() + descriptions.len() + annotations.len(), 0)?;
        }
        profile.take(event, recording);
        Ok(())
    })?;
    if profile.device.is_empty() {
        return Err(
            Error::new(format!("{file} shows no work on a GPU")).with_hint("profile with ProfilerActivity.CUDA")
        );
    }
    let info = &header.distributed;
    let ranks = info["world_size"].whole().map(|ranks| recording.set_ranks(&file, ranks));
    ranks.transpose().map_err(|error| error.about(&file))?;
    for group in info["pg_config"].as_array().into_iter().flatten() {
        if let Some(name) = calls::text(&group["pg_name"]) {
            let ranks = calls::ranks(&group["ranks"], calls::rank(&group["pg_size"]));
            recording.list(&name, ranks, group["pg_desc"].as_str());
        }
    }
    (profile.census.file, profile.census.rank) = (file, Some(calls::rank(&info["rank"]).unwrap_or(0)));
    profile.connect();
    let part = nodes::of(&profile, &header, recording).map_err(|error| error.about(&profile.census.file))?;
    recording.censuses.push(profile.census);
    recording.add(part)
}

impl RankActivity {
    fn take(&mut self, event: ProfileEvent, recording: &mut Recording) {
        let (thread, ProfileEvent { ph, cat, name, ts, dur, args, .. }) = (event.thread(), event);
        let Some((start, length)) = ts.zip(dur).filter(|_| ph == "X" && cat != "Trace") else { return };
        let (span, args) = (TimeSpan { start, end: start + length.max(0.0) }, args.unwrap_or_else(Args::default));
        let (correlation, stream) =
            (args.correlation.whole(), |value: &serde_json::Value| value.whole().map(|it| it as u32));
        self.census.count(&cat);
        if let Some(group) = calls::text(&args.group_name).filter(|group| !self.listed.contains(group)) {
            let ranks = calls::members(&args);
            self.listed.extend(ranks.is_some().then(|| group.clone()));
            recording.list(&group, ranks, args.group_description.as_str());
        }
        // Before 2023 the categories had other names.
        match cat.to_lowercase().as_str() {
            "kernel" | "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" => {
                let op = DeviceOp {
                    span,
                    stream: stream(&args.stream).unwrap_or(0),
                    correlation,
                    is_of_library: is_of_library(&name) || names_collective(&name),
                    name: self.names.insert_full(name).0,
                    calls: Vec::from_iter(ProfiledCall::described(&args)),
                    launch: TimeSpan { start, end: start },
                    thread: 0,
                    is_in_graph: false,
                };
                if self.device.push_mut(op).communicates() {
                    self.census.count("nccl_kernels");
                }
            }
            "cuda_runtime" | "cuda_driver" | "runtime" => {
                let effect = match name.as_str() {
                    _ if name.contains("StreamWaitEvent") => Effect::StreamWaits,
                    _ if name.contains("DeviceSynchronize") || name.contains("CtxSynchronize") => {
                        Effect::HostWaitsForAll
                    }
                    _ if name.contains("Synchronize") => Effect::HostWaits,
                    _ if name.contains("GraphLaunch") => Effect::LaunchesGraph,
                    _ => Effect::None,
                };
                self.host.push(HostCall { span, thread, correlation, effect });
            }
            "cuda_sync" => self.syncs.extend(correlation.map(|correlation| Sync {
                correlation,
                stream: stream(&args.stream),
                on_stream: stream(&args.wait_on_stream),
                recorded_at: args.wait_on_cuda_event_record_corr_id.whole(),
            })),
            "gpu_user_annotation" => {}
            _ => {
                if let Some(number) = name.strip_prefix("ProfilerStep#") {
                    self.steps.push((number.parse().ok(), span));
                } else if let Some(name) = name.strip_prefix("nccl:") {
                    self.annotations.push(Around { thread, span, call: ProfiledCall::annotated(name, &args) });
                } else {
                    let sized = || ProfiledCall::sized(&args).filter(|_| name == "record_param_comms");
                    let call = ProfiledCall::described(&args).or_else(sized);
                    self.descriptions.extend(call.map(|call| Around { thread, span, call }));
                }
            }
        }
    }
}
