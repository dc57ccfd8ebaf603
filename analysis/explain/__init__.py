"""Why a finding happened."""
