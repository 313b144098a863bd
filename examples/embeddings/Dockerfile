FROM docker.io/library/python:3.12-slim
# PyTorch's wheels bring the CUDA libraries, and NVIDIA's container toolkit brings the driver.
RUN pip install --no-cache-dir "torch==2.11.*" "sentence-transformers==5.3.*" "transformers==4.57.*" \
    "fastapi==0.136.*" "uvicorn==0.48.*"
WORKDIR /function
COPY *.py ./
USER 65534:65534
# This user has no home to download to. faas-slice/cache replaces XDG_CACHE_HOME with a folder that lasts.
ENV listen_host=0.0.0.0 XDG_CACHE_HOME=/tmp/cache
EXPOSE 8080
ENTRYPOINT ["python", "server.py"]
