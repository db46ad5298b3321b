//! PyTorch's profiles (Kineto): a JSON object for each rank, of what the host and the GPU did and when.

mod calls;
mod clock;
mod events;
mod nodes;
mod timings;
mod waits;

use collsim_graph::{Kind, Label};
use collsim_terms::{Error, Result};
use rustc_hash::FxHashMap;

use crate::recording::Census;
use crate::{Input, Proceed, Recording};
use calls::Call;
pub(crate) use clock::{Measured, align};
use events::{Args, Event, Whole};
pub use timings::{Timing, Timings};

/// In microseconds, on the rank's clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: f64,
    pub end: f64,
}

/// A call of the host to CUDA.
#[derive(Clone, Copy)]
struct HostCall {
    span: Span,
    thread: u64,
    correlation: Option<u64>,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// It may launch work.
    None,
    /// A stream waits for an event.
    StreamWaits,
    /// The host waits for a stream or an event.
    HostWaits,
    HostWaitsForAll,
}

/// A kernel, a copy or a fill.
struct DeviceOp {
    span: Span,
    stream: u32,
    correlation: Option<u64>,
    label: Label,
    is_nccl: bool,
    call: Option<Box<Call>>,
    /// The host's call that queued it; for one that was queued before the recording, its own start.
    launch: Span,
    thread: u64,
}

/// A `cuda_sync` event: the host's call `correlation` has `stream`, or else the host, wait for what `on_stream` had
/// queued at the call `recorded_at`.
struct Sync {
    correlation: u64,
    stream: Option<u32>,
    on_stream: Option<u32>,
    recorded_at: Option<u64>,
}

#[derive(Default)]
struct Profile {
    steps: Vec<Span>,
    /// These two are in order of launch.
    host: Vec<HostCall>,
    device: Vec<DeviceOp>,
    /// What lies around launches on a thread: descriptions, and the annotations of older files.
    around: [Vec<(u64, Span, Call)>; 2],
    syncs: Vec<Sync>,
    census: Census,
}

pub(crate) fn read(input: Input, recording: &mut Recording, proceed: Proceed) -> Result<()> {
    let (file, mut profile, mut count) = (input.name.clone(), Profile::default(), 0u64);
    let header = events::read(input, &mut |event| {
        count += 1;
        if count % 4096 == 0 {
            proceed()?;
            recording.admit(
                profile.host.len() + profile.device.len() + profile.around[0].len() + profile.around[1].len(),
                0,
            )?;
        }
        profile.take(event, recording);
        Ok(())
    })?;
    if profile.device.is_empty() {
        return Err(
            Error::new(format!("{file} shows no work on a GPU")).with_hint("profile with ProfilerActivity.CUDA")
        );
    }
    let (info, rank) = (&header.distributed, calls::rank(&header.distributed["rank"]));
    recording.set_ranks(&file, info["world_size"].whole().unwrap_or(1)).map_err(|error| error.about(&file))?;
    for group in info["pg_config"].as_array().into_iter().flatten() {
        recording.listed.extend(calls::text(&group["pg_name"]).zip(calls::ranks(&group["ranks"])));
    }
    (profile.census.file, profile.census.rank) = (file, Some(rank.unwrap_or(0)));
    profile.connect();
    let part = nodes::of(&profile, &header, recording).map_err(|error| error.about(&profile.census.file))?;
    recording.censuses.push(profile.census);
    recording.add(part)
}

impl Profile {
    fn take(&mut self, event: Event, recording: &mut Recording) {
        let (thread, Event { ph, cat, name, ts, dur, args, .. }) = (event.thread(), event);
        let Some((start, length)) = ts.zip(dur).filter(|_| ph == "X" && cat != "Trace") else { return };
        let (span, args) = (Span { start, end: start + length.max(0.0) }, args.unwrap_or_else(Args::default));
        let (correlation, stream) =
            (args.correlation.whole(), |value: &serde_json::Value| value.whole().map(|it| it as u32));
        self.census.count(&cat);
        // Before 2023 the categories had other names.
        match cat.to_lowercase().as_str() {
            "kernel" | "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" => {
                let is_nccl =
                    ["ncclKernel", "ncclDevKernel", "rccl", "mscclKernel"].iter().any(|start| name.starts_with(start));
                if is_nccl {
                    self.census.count("nccl_kernels");
                }
                let label = recording.label(&name, if is_nccl { Kind::Communication } else { Kind::Compute });
                let (call, stream) = (Call::described(&args).map(Box::new), stream(&args.stream).unwrap_or(0));
                self.device.push(DeviceOp {
                    span,
                    stream,
                    correlation,
                    label,
                    is_nccl,
                    call,
                    launch: Span { start, end: start },
                    thread: 0,
                });
            }
            "cuda_runtime" | "cuda_driver" | "runtime" => {
                let effect = match name.as_str() {
                    _ if name.contains("StreamWaitEvent") => Effect::StreamWaits,
                    _ if name.contains("DeviceSynchronize") || name.contains("CtxSynchronize") => {
                        Effect::HostWaitsForAll
                    }
                    _ if name.contains("Synchronize") => Effect::HostWaits,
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
            _ if name.starts_with("ProfilerStep#") => self.steps.push(span),
            _ => match name.strip_prefix("nccl:") {
                Some(name) => self.around[1].push((thread, span, Call::annotated(name, &args))),
                None => self.around[0].extend(Call::described(&args).map(|call| (thread, span, call))),
            },
        }
    }

    /// Gives the GPU's work its launches, and NCCL's kernels their calls.
    fn connect(&mut self) {
        self.host.sort_by(|a, b| a.span.start.total_cmp(&b.span.start));
        self.around.iter_mut().for_each(|all| all.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.start.total_cmp(&b.1.start))));
        let launches = FxHashMap::from_iter(self.host.iter().filter_map(|call| Some((call.correlation?, call))));
        for op in &mut self.device {
            if let Some(launch) = op.correlation.and_then(|correlation| launches.get(&correlation)) {
                (op.launch, op.thread) = (launch.span, launch.thread);
            }
        }
        self.device
            .sort_by(|a, b| a.launch.start.total_cmp(&b.launch.start).then(a.span.start.total_cmp(&b.span.start)));

        let is_described = !self.around[0].is_empty() || self.device.iter().any(|op| op.call.is_some());
        for op in self.device.iter_mut().filter(|op| op.is_nccl) {
            let enclosing = self.around.iter().filter_map(|all| {
                let (thread, span, call) =
                    all[..all.partition_point(|it| (it.0, it.1.start) <= (op.thread, op.launch.start))].last()?;
                (*thread == op.thread && span.end >= op.launch.start).then_some(call)
            });
            let mut calls = op.call.take().map(|call| *call).into_iter().chain(enclosing.cloned());
            op.call = calls.find(|call| call.bytes.is_some()).map(Box::new);
        }
        let of_kernels = self.device.iter().filter_map(|op| op.call.as_deref()).filter(|_| is_described);
        for call in of_kernels.chain(self.around[1].iter().map(|(.., call)| call).filter(|_| !is_described)) {
            self.census.collective(&call.name, call.bytes.unwrap_or(0));
        }
    }
}
