"""Speed against peers, each on the same input in the same run. See docs/performance.md."""
