//! All-reduce on a growing cluster, as NCCL would run it.

use collsim::{Bytes, Request, Result, System};

fn main() -> Result<()> {
    let cluster = System::load("h100-cluster")?;
    for nodes in [2, 8, 32] {
        let prediction = cluster.with_nodes(nodes)?.simulate(&Request::new(Bytes::mib(256)))?;
        println!("{nodes:3} nodes: {:.0} us with {}", prediction.time.us(), prediction.algorithm);
        prediction.extrapolations.iter().for_each(|warning| println!("           {warning}"));
    }
    Ok(())
}
