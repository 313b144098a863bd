package function

// HomePath is the home directory of a container that faas-slice runs under a UID of its own choosing.
// The back end mounts an empty, writable folder there, which lasts as long as the replica.
const HomePath = "/var/faas-slice/home"

// AccountEnv gives the variables that stand in for the account which such a UID lacks in the image. Python's
// getpass fails without USER, and vLLM, Triton and FlashInfer write below HOME. The function's own variables come after them.
func AccountEnv() map[string]string {
	return map[string]string{"USER": "faas-slice", "HOME": HomePath}
}
