"""The trusted side: makes inputs, checks outputs, samples and audits. Never imports a submission."""
