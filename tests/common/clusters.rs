//! Random calls on random clusters: tapered, faulty, hashed and shuffled.

use std::ops::RangeInclusive;

use collsim_base::Collective::{AllGather, AllReduce, AllToAll, Broadcast};
use collsim_machine::System;
use collsim_sim::{Placement, Request};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{config, request, with};

pub struct Case {
    pub system: System,
    pub request: Request,
    pub in_words: String,
}

/// The same for the same `seed`. The ranks are spread evenly in their logarithm.
pub fn random_case(seed: u64, ranks: RangeInclusive<f64>) -> Case {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed.to_le_bytes(); 4].concat());
    let mut pick = |count: u32| random.random_range(0..count);
    let name = ["h100-cluster", "h100-cluster", "abci-v100", "b200-cluster"][pick(4) as usize];
    let base = config(&format!("systems/{name}"));
    let (gpus, nics, nic) = (base.top().member_ranks, base.top().planes(), base.top().level.bandwidth.least());
    let wanted = ranks.start() * (ranks.end() / ranks.start()).powf(f64::from(pick(101)) / 100.0);
    let (nodes, leaf) = (wanted as u32 / gpus, [0, 2, 4, 8, 16][pick(5) as usize]);
    let (leaves, mut settings) = (nodes.checked_div(leaf).filter(|&leaves| leaves > 1), Vec::new());
    let nodes = leaves.map_or(nodes, |leaves| leaves * leaf);
    settings.push(format!("network.shape=[{}]", if leaves.is_some() { leaf } else { nodes }));
    let uplinks = ((leaf * nics) >> pick(3)).max(2);
    if let Some(leaves) = leaves {
        let routing = ["fixed", "ecmp", "ecmp", "spray", "adaptive"][pick(5) as usize];
        let links = format!("ports={uplinks},bandwidth='{nic}',latency='500 ns',routing='{routing}'");
        settings.push(format!("level.2={{name='spine',topology='switch',shape=[{leaves}],{links}}}"));
    }
    let (factor, a_nic) = (
        [0.1, 0.25, 0.5, 0.8][pick(4) as usize],
        format!("level='network',member={},port={}", pick(nodes), pick(nics)),
    );
    let an_uplink = leaves.map(|leaves| format!("level='spine',member={},port={}", pick(leaves), pick(uplinks)));
    let fault = match (pick(8), an_uplink) {
        (0..3, _) => Some(format!("{a_nic},bandwidth_factor={factor}")),
        (3, Some(uplink)) => Some(format!("{uplink},bandwidth_factor={factor}")),
        (4, Some(uplink)) => Some(format!("{uplink},down=true")),
        (3, None) => Some(format!("{a_nic},down=true")),
        (4, None) => Some(format!("rank={},bandwidth_factor={factor}", pick(nodes * gpus))),
        _ => None,
    };
    settings.extend(fault.map(|fault| format!("fault=[{{{fault}}}]")));
    let system = with(&base, &Vec::from_iter(settings.iter().map(String::as_str))).with_seed(seed);

    let calls = [
        ("nccl", AllReduce),
        ("nccl-tree", AllReduce),
        ("nccl-tree", AllReduce),
        ("nccl-ring", AllReduce),
        ("nccl-ring", AllGather),
        ("nccl-ring", Broadcast),
        ("ring", AllReduce),
        ("nccl", AllToAll),
        ("nccl", AllToAll),
        ("direct", AllToAll),
    ];
    let ((algorithm, collective), size) = (calls[pick(10) as usize], 4096 << (2 * pick(10)));
    let (mut order, is_shuffled) = (Vec::from_iter(0..nodes), pick(3) == 0);
    (1..nodes).for_each(|last| order.swap(last as usize, pick(last + 1) as usize));
    let shuffled = Placement::Listed(order.iter().flat_map(|node| node * gpus..(node + 1) * gpus).collect());
    let placement = if is_shuffled { shuffled } else { Placement::Packed };
    let request = Request { placement, ..request(&system, algorithm, collective, size) };
    let in_words =
        format!("{name} {settings:?}, {algorithm} {collective} of {}, shuffled: {is_shuffled}", request.size);
    Case { system, request, in_words }
}
