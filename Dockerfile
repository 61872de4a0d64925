FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY shared shared
COPY simulator simulator
COPY services services
COPY config config
RUN pip install --no-cache-dir --constraint constraints.txt ".[cluster]"

RUN install --directory --owner 10001 --group 10001 /data
USER 10001:10001
WORKDIR /data
# The user has no home and cannot write to the install, and numba needs a folder for its cache.
ENV MOTEWATCH_DATA=/data NUMBA_CACHE_DIR=/data/numba
# A new volume starts with these kernels. On another kind of processor they are compiled again.
RUN python -m motewatch_services.stack.warm_up
ENTRYPOINT ["motewatch"]
