"""What every gRPC service and client shares: messages, TLS, servers and channels."""
