//! Ports along the sides of a mesh, where each link leaves by the side that faces its neighbour.

use collsim_base::Rank;

use crate::fabric::{Invalid, Level, Routing, Topology};

/// A dimension, and whether it is that one's far end.
pub(crate) type Side = (usize, bool);

#[derive(Clone, Debug)]
pub(crate) struct Sides {
    /// On each side.
    pub ports: u32,
    /// Of the mesh: the width of each dimension, and the difference in rank between neighbours along it.
    axes: Vec<(u32, u32)>,
}

impl Sides {
    /// For a `level` above the `inner` ones.
    pub fn new(level: &Level, inner: &[&Level]) -> Result<Self, Invalid> {
        let refuse = |key: &str, message: &str, hint: &str| {
            Err(Invalid::new(key, format!(r#"attach = "edge" {message}"#), hint))
        };
        let dimensions = if level.topology.is_grid() { level.shape.len() } else { 1 };
        let mesh = match inner {
            [mesh]
                if mesh.topology == Topology::Mesh
                    && (level.topology.is_grid() || level.topology == Topology::Ring) =>
            {
                mesh
            }
            _ => {
                return refuse(
                    "attach",
                    "is for a ring, mesh or torus right above an innermost mesh",
                    "remove `attach`",
                );
            }
        };
        if dimensions > mesh.shape.len() {
            return refuse(
                "shape",
                "needs a side of the mesh for each dimension",
                "give this level no more dimensions than the mesh",
            );
        }
        if level.port_ranks.is_some() || !level.twist.is_empty() || level.routing.is_some_and(|it| it != Routing::Fixed)
        {
            return refuse(
                "attach",
                "places the ports and fixes the routes",
                "remove `port_ranks`, `twist` and `routing`",
            );
        }
        let most = mesh.shape.iter().product::<u32>() / mesh.shape[..dimensions].iter().max().unwrap_or(&1);
        match level.ports.unwrap_or(most) {
            ports if (1..=most).contains(&ports) => {
                Ok(Self { ports, axes: super::topology::axes(&mesh.shape).collect() })
            }
            _ => refuse(
                "ports",
                &format!("has room for 1 to {most} ports on a side"),
                "`ports` counts the links of one side",
            ),
        }
    }

    /// Counted within the mesh. Ports lie at the centres of equal stretches of their side.
    pub fn rank(&self, (dimension, is_far): Side, port: u32) -> Rank {
        let (width, stride) = self.axes[dimension];
        let place = centre_of_cell(port, self.ports, self.axes.iter().map(|axis| axis.0).product::<u32>() / width);
        place % stride + place / stride * stride * width + if is_far { (width - 1) * stride } else { 0 }
    }

    /// The one on `side` for a message that is `at` a rank, and bound for the place `to` of another mesh. As on one large mesh, it
    /// has reached the receiver's position in the dimensions before.
    pub fn port_between(&self, side: Side, [at, to]: [Rank; 2]) -> u32 {
        let (width, stride) = self.axes[side.0];
        let aim = at - at % stride + to % stride;
        if self.ports * width == self.axes.iter().map(|axis| axis.0).product::<u32>() {
            // Every rank of the side has a port, so one lies straight ahead.
            return aim % stride + aim / (stride * width) * stride;
        }
        let apart = |rank: Rank| {
            self.axes.iter().map(|(width, stride)| (rank / stride % width).abs_diff(aim / stride % width)).sum::<u32>()
        };
        (0..self.ports).min_by_key(|&port| apart(self.rank(side, port))).unwrap_or(0)
    }
}

/// Among so many `places` in a row that are cut into equal `cells`. One that lies between two places is rounded towards the
/// middle of the row, so that the centres lie symmetrically.
pub(crate) fn centre_of_cell(cell: u32, cells: u32, places: u32) -> u32 {
    let from_the_start = |cell: u32| ((2 * u64::from(cell) + 1) * u64::from(places) / (2 * u64::from(cells))) as u32;
    if 2 * cell < cells { from_the_start(cell) } else { places - 1 - from_the_start(cells - 1 - cell) }
}
