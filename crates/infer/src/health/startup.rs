//! Faults that NCCL's debug lines show, whatever the times.

use std::collections::BTreeSet;

use collsim_measure::Run;

use crate::health::finding::listed;
use crate::health::{Finding, Severity};

pub fn find(file: &str, run: &Run) -> Vec<Finding> {
    let (startup, crosses_nodes) = (&run.startup, run.nodes != Some(1));
    let warning = |kind, message: String, next: &str| {
        Finding::new(Severity::Warning, kind, file, message).at(run.line).then(next)
    };
    let on = |hosts: &BTreeSet<String>| (crosses_nodes && !hosts.is_empty()).then(|| listed(hosts));
    let sockets = on(&startup.on_sockets).map(|hosts| {
        let message = format!("NCCL used its socket transport (NET/Socket, over TCP) on {hosts}, and no RDMA");
        warning(
            "socket_transport",
            message,
            "check `ibv_devinfo`, NCCL_IB_DISABLE, the network plug-in and a container's devices",
        )
    });
    let copies = on(&startup.without_gpudirect).map(|hosts| {
        let message = format!("GPUDirect RDMA is off on {hosts}, so traffic passes through the host's memory");
        warning("no_gpudirect", message, "load nvidia-peermem or enable DMA-BUF, and check NCCL_NET_GDR_LEVEL")
    });
    let most = startup.nics.values().copied().max().filter(|_| crosses_nodes).unwrap_or(0);
    let fewer = Vec::from_iter(
        startup.nics.iter().filter(|&(_, &nics)| nics < most).map(|(host, nics)| format!("{host} {nics}")),
    );
    let uneven = (!fewer.is_empty()).then(|| {
        let message = format!("some hosts use {most} NICs, but {}", listed(&fewer));
        warning("missing_nic", message, "check `ibstat` and NCCL_IB_HCA there")
    });
    let versions = (startup.versions.len() > 1).then(|| {
        let message = format!("the ranks run different versions of NCCL: {}", listed(&startup.versions));
        warning("mixed_versions", message, "install one version on all hosts")
    });
    [sockets, copies, uneven, versions].into_iter().flatten().collect()
}
