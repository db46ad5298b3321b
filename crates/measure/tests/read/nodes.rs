use collsim_base::Bandwidth;
use collsim_measure::{Distance, GpuPair, Interconnect, LinkKind, NodeTopology};

use crate::*;

fn node(text: &str) -> NodeTopology {
    let Data::Node(node) = reading(text).data else { panic!("not a node") };
    node
}

fn uniform_matrix(gpus: usize, cell: &str) -> String {
    let heading: String = (0..gpus).map(|gpu| format!(" GPU{gpu}")).collect();
    let cells = |row| (0..gpus).map(|column| if row == column { "X" } else { cell }).collect::<Vec<_>>().join(" ");
    (0..gpus).fold(heading + " CPU Affinity\n", |text, row| format!("{text}GPU{row} {} 0-7\n", cells(row)))
}

#[test]
fn a_matrix_gives_direct_links_and_the_nearest_gpu() {
    let node = node(MATRIX);
    let pairs = vec![GpuPair { gpus: [0, 1], links: 2 }, GpuPair { gpus: [1, 2], links: 1 }];
    assert_eq!(node.interconnect, Interconnect::Direct { kind: LinkKind::NvLink, pairs, link_bandwidth: None });
    let nic = &node.nics[0];
    assert_eq!((node.gpus, nic.nearest_gpu, nic.distance), (3, 2, Distance::OneBridge));
}

#[test]
fn more_links_than_a_gpu_has_mean_a_switch() {
    assert!(matches!(node(&uniform_matrix(8, "NV18")).interconnect, Interconnect::NvSwitch { links_per_gpu: 18, .. }));
    assert!(matches!(node(&uniform_matrix(4, "NV6")).interconnect, Interconnect::Direct { .. }));
    assert_eq!(node(&uniform_matrix(1, "")).interconnect, Interconnect::PcieOnly);
}

#[test]
fn xml_gives_rates() {
    let node = node(XML);
    let rate = |gb_s| Some(Bandwidth::from_gb_s(gb_s));
    assert_eq!(node.interconnect, Interconnect::NvSwitch { links_per_gpu: 18, link_bandwidth: rate(20.6) });
    assert_eq!((node.gpus, node.compute_capability, node.pcie_bandwidth), (2, Some(90), rate(48.0)));
    let [nic] = &node.nics[..] else { panic!() };
    assert_eq!((nic.bandwidth, nic.nearest_gpu), (rate(50.0), 1));
    assert_eq!(node.cpu_vendor.as_deref(), Some("GenuineIntel"));
}

#[test]
fn rccl_xml_gives_xgmi_pairs() {
    let gpu = |own, peer| {
        format!(r#"<pci busid="{own}"><gpu sm="304" gcn="gfx942"><xgmi target="{peer}" count="1"/></gpu></pci>"#)
    };
    let node = node(&format!(r#"<system version="2"><cpu>{}{}</cpu></system>"#, gpu("a", "b"), gpu("b", "a")));
    let pairs = vec![GpuPair { gpus: [0, 1], links: 1 }];
    assert_eq!(node.interconnect, Interconnect::Direct { kind: LinkKind::Xgmi, pairs, link_bandwidth: None });
    assert_eq!(node.compute_capability, None);
}

#[test]
fn broken_topologies_are_refused() {
    assert_says(error(&MATRIX[..MATRIX.find("\nGPU2").unwrap()]), "no row for GPU2");
    assert_eq!(error(&MATRIX.replace("NV1", "NVX")).line(), Some(3));
    assert_eq!(error(&XML.replace("\"18\"", "\"-1\"")).line(), Some(8));
    assert_says(error(&XML[..200]), "cannot be read");
    assert_says(error(&format!("<system>{}", "<pci>".repeat(990))), "cannot be read");
    assert_says(error(&format!("<system>{}", "<pci a='/>'>".repeat(50_000))), "cannot be read");
}
