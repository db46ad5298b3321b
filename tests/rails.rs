//! Which NICs a job's messages take: rails, relays, and NICs that are dead.

use collsim_base::Collective::{self, AllGather, AllReduce, AllToAll, Gather, SendRecv};
use collsim_base::{Rank, Result};
use collsim_machine::System;
use collsim_sim::{Options, Placement, Request, simulate};

use crate::common::{collsim, config, request, with};

const GIB: u64 = 1 << 30;
const CALLS: [(&str, Collective); 6] = [
    ("nccl-ring", AllReduce),
    ("nccl-tree", AllReduce),
    ("nccl-ring", AllGather),
    ("nccl", AllToAll),
    ("nccl", SendRecv),
    ("ring", AllReduce),
];

/// Two leaves of two nodes. Each rail's leaf has one uplink, of 5 GB/s.
fn railed(rails: &str) -> System {
    let spine =
        format!("level.2={{name='spine',topology='switch',shape=[2],ports=8,bandwidth='5 GB/s',rails='{rails}'}}");
    with(&config("systems/h100-cluster"), &["network.shape=[2]", &spine])
}

fn busbw(system: &System, (algorithm, collective): (&str, Collective), devices: &[Rank]) -> Result<f64> {
    let request =
        Request { placement: Placement::Listed(devices.into()), ..request(system, algorithm, collective, GIB) };
    let seconds = simulate(system, &request, &Options::default())?.time.seconds();
    Ok(GIB as f64 / seconds / 1e9 * collective.bus_factor(devices.len() as Rank))
}

#[test]
fn gpus_on_different_rails_meet_at_the_spine_or_not_at_all() {
    let (joined, apart) = (railed("optimised"), railed("only"));
    for call in CALLS {
        assert!(busbw(&joined, call, &[0, 14]).unwrap() <= 5.0, "{call:?}");
        assert!([&joined, &apart].iter().all(|system| busbw(system, call, &[6, 14]).unwrap() > 10.0), "{call:?}");
        let error = busbw(&apart, call, &[0, 14]).unwrap_err().to_string();
        assert!(["cannot connect", "rail 0", "rail 6"].iter().all(|words| error.contains(words)), "{error}");
    }
}

#[test]
fn a_gpu_of_the_job_relays_for_its_neighbour() {
    for call in [("nccl-ring", AllReduce), ("nccl", AllToAll), ("direct", AllToAll)] {
        assert!(busbw(&railed("only"), call, &[0, 6, 8, 14]).unwrap() > 10.0, "{call:?}");
    }
}

#[test]
fn without_pxn_only_sends_need_the_rails_joined() {
    let (system, all) = (with(&railed("only"), &["NCCL_PXN_DISABLE=1"]), Vec::from_iter(0..16));
    for collective in [AllToAll, SendRecv, Gather] {
        assert!(busbw(&system, ("nccl", collective), &all).unwrap_err().message().contains("without PXN"));
        assert!(busbw(&railed("only"), ("nccl", collective), &all).is_ok());
    }
    assert!(busbw(&system, ("nccl-ring", AllReduce), &all).unwrap() > 200.0);
}

#[test]
fn a_receiver_takes_in_sends_through_its_own_nic() {
    for pxn in ["NCCL_PXN_DISABLE=0", "NCCL_PXN_DISABLE=1"] {
        // Half of the blocks come through one NIC of 50 GB/s.
        let rate = busbw(&with(&config("systems/h100-cluster"), &[pxn]), ("nccl", Gather), &Vec::from_iter(0..16));
        assert!((75.0..=100.0 * 15.0 / 16.0).contains(&rate.clone().unwrap()), "{pxn}: {rate:?}");
    }
}

#[test]
fn a_pipeline_crosses_rails_through_the_other_gpus_of_its_job() {
    let line = "train --system fat-tree-rail-only --ranks 16 --workload qwen15-1.8b-8k --global-batch 64 --parallel tp4-pp4 --fidelity";
    for fidelity in ["estimated", "auto"] {
        assert_eq!(collsim(&format!("{line} {fidelity}")).status, 0);
        collsim(&format!("{line} {fidelity} --set NCCL_PXN_DISABLE=1")).refused_with(&["rail"]);
    }
}

#[test]
fn a_dead_nic_costs_no_less_than_one_at_half_speed() {
    let fault = |effect: &str| format!("fault=[{{level='network',member=1,port=3,{effect}}}]");
    let effects = ["bandwidth_factor=1.0", "bandwidth_factor=0.5", "down=true"];
    for call in [("nccl-ring", AllReduce), ("nccl-tree", AllReduce), ("nccl", AllToAll)] {
        let with_fault = |effect| with(&config("systems/h100-cluster"), &[&fault(effect)]);
        let [sound, slow, dead] =
            effects.map(|effect| busbw(&with_fault(effect), call, &Vec::from_iter(0..32)).unwrap());
        assert!(slow < 0.9 * sound && dead <= 1.001 * slow, "{call:?}: {sound} {slow} {dead}");
    }
    for layout in ["dp32", "fsdp32", "dp4-tp8", "dp2-tp8-pp2", "dp16-pp2", "dp4-pp8"] {
        let line = format!(
            "train --system h100-cluster --ranks 32 --workload qwen15-1.8b-8k --global-batch 64 --parallel {layout} --format json"
        );
        let [sound, slow, dead] = effects.map(|effect| collsim(&format!("{line} --set \"{}\"", fault(effect))));
        assert!(dead.err.contains("aborts") && !slow.err.contains("aborts"), "{dead:?}");
        let [sound, slow, dead] = [sound, slow, dead].map(|it| it.json()[0]["step_us"].as_f64().unwrap());
        assert!(sound < slow && slow <= dead, "{layout}: {sound} {slow} {dead}");
    }
}
